"""The sweep screen: a grid that fills in, and charts by any varied key."""
