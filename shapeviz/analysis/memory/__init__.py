"""ORT's allocation plan: made once from symbolic shapes, then sized, laid out and explained."""
