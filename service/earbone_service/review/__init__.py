"""`earbone review`: a person labels the events of a scan."""
