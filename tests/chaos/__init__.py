"""Works many sessions while things are killed around them, and then checks that nothing was lost."""
