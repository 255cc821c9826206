"""Review samples, drift bands and audits."""
