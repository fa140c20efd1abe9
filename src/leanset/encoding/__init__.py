"""From raw columns to what is learnt from: roles, coders, the task, splits and shards."""
