"""The prediction problems of Tian (2018), and the learning loop and plots that the studies of them share."""
