"""Which provider gets each node, which tensors are copied, and why: ORT's rules, replayed."""
