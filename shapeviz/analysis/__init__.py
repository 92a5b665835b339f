"""Pure functions from a graph to facts about it. Nothing here touches a file or a process."""
