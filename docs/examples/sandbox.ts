// A `wrap` for bubblewrap. A job can write only to its working directory and to a private /tmp.
import type { CommandDefaults } from "effect-custody"

/** With `network`, a job can be reached on its ports, and can reach the network. */
export const sandbox =
  ({ network }: { readonly network: boolean }): NonNullable<CommandDefaults["wrap"]> =>
  (argv, { cwd }) =>
    [
      // Ctrl+C and a stop are for the program. If bwrap died of them, it would take the program with it.
      ["env", "--ignore-signal=INT,QUIT,TERM", "bwrap", "--unshare-all", ...(network ? ["--share-net"] : [])],
      ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", cwd, cwd, "--"],
      ["env", "--default-signal=INT,QUIT,TERM", ...argv],
    ].flat()
