"""Model cards, HTML reports and prediction files."""
