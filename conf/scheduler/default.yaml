# The recipe's own, or the one that train.schedule names.
{}
