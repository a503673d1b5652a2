"""Online collapsed Gibbs sampling of the topic models. A document is one tip, as dense ids."""
