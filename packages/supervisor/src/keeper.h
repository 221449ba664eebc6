// A keeper is the subreaper of one job at a time, and serves one connection.
#pragma once

// Serves the host until it hangs up, and then ends the job. If anything lives on after that, released or unkillable,
// it retires: it writes its pid to `retirements`, and stays to read their output. `deaths` is a signalfd for SIGCHLD.
void keeper_run(int connection, int deaths, int retirements, const char *token);
