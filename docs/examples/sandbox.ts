// A `wrap` for bubblewrap. A job can write only to its working directory and to a private /tmp. It cannot reach
// custody's sockets, through which it could run commands outside.
import { existsSync, realpathSync } from "node:fs"
import type { CommandDefaults } from "effect-custody"

const uid = process.getuid?.()

const existing = (...paths: ReadonlyArray<string>): ReadonlyArray<string> =>
  paths.filter((path) => existsSync(path)).map((path) => realpathSync(path))

const mountsFor = (project: string): ReadonlyArray<string> => {
  const runtimes = existing(process.env.XDG_RUNTIME_DIR ?? "", `/run/user/${uid}`)
  const sockets = [...runtimes.map((folder) => `${folder}/effect-custody`), `/tmp/effect-custody-${uid}-sockets`]
  return [
    ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"],
    ["/tmp", ...existing("/run/user"), ...runtimes].flatMap((folder) => ["--tmpfs", folder]),
    ["--bind", project, project],
    // The project may hold a folder of sockets, now or later, so these are made and covered after it.
    sockets.flatMap((folder) => ["--perms", "0700", "--dir", folder, "--tmpfs", folder]),
  ].flat()
}

/** With `network`, a job can be reached on its ports, and can reach the network. */
export const sandbox =
  ({ network }: { readonly network: boolean }): NonNullable<CommandDefaults["wrap"]> =>
  (argv, { cwd }) =>
    [
      // Ctrl+C and a stop are for the program. If bwrap died of them, it would take the program with it.
      ["env", "--ignore-signal=INT,QUIT,TERM", "bwrap", "--unshare-all", ...(network ? ["--share-net"] : [])],
      ["--cap-drop", "ALL", ...mountsFor(realpathSync(cwd)), "--"],
      ["env", "--default-signal=INT,QUIT,TERM", ...argv],
    ].flat()
