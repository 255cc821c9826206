"""The public Judge, bulk judging, gate and critic, and panels."""
