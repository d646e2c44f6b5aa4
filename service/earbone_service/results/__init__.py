"""What a scan and its review come to: verdicts, bouts, presence, and the tables that hold them."""
