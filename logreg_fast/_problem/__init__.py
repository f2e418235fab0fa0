"""What is to be minimised: the layout of the parameters, the design, the family and the penalty."""
