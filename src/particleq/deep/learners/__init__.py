"""The learners and what they are made of: networks, optimizer, replay and bonuses."""
