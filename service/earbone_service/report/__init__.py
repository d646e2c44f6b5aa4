"""`earbone report`: a season at one or more sites, as one page and its tables."""
