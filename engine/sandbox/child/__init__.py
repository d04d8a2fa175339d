"""What runs inside a sandbox process, beside the script."""
