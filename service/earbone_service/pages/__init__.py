"""What the two web pages and `--plot` show."""
