"""The hooks that a plugin can implement."""

import pluggy

hookspec = pluggy.HookspecMarker("fer3d")
hookimpl = pluggy.HookimplMarker("fer3d")
