from regraft.testing.sites import Samplers

SAMPLERS = Samplers()
