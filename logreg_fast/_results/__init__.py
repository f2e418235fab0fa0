"""What the public calls return, and its saved forms."""
