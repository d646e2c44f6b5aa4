"""One module for each `earbone-train` command. Results go to standard output."""
