"""Text for people. The lab, the commands and the reports all show what is worded here."""
