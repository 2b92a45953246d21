# The recipe's own, or the one that train.optimizer names.
{}
