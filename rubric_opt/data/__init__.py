"""Reading labels, merging raters and splitting items."""
