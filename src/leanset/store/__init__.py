"""Where results live: runs in a local folder or under an S3 prefix."""
