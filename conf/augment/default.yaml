# The papers' random crop and flip, where the recipe has them.
{}
