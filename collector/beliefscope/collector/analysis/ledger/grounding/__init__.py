"""What the words of a message rest on: the records that they speak of, and the sums behind their figures."""
