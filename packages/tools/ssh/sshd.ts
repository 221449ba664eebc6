// An OpenSSH server on loopback, for the tests and the benchmark. Neither side reads the user's or the system's ssh files.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Effect } from "effect"
import { Shell } from "effect-custody"
import { freePort } from "../freePort.ts"

export const sshdPath = "/usr/sbin/sshd"

/** The line that the far end runs for `Remote.layer`. */
export const serve = "custody serve --stdio"

const cli = join(import.meta.dirname, "../../../dist/cli/custody.js")

export interface Login {
  /** Another port that leads to the server. */
  readonly port?: number
  /** The server accepts only the key named `user`. */
  readonly key?: "user" | "stranger"
}

export interface Sshd {
  readonly port: number
  /** Holds the keys, and is the far end's `HOME`, `TMPDIR` and `XDG_RUNTIME_DIR`. */
  readonly folder: string
  /** The `ssh` command that runs this line at the far end, where `custody` is on the PATH. */
  readonly ssh: (line: string, login?: Login) => ReadonlyArray<string>
}

/** The folder is in /tmp, to be short enough for a socket's path. */
const newFolder = Effect.acquireRelease(
  Effect.sync(() => mkdtempSync("/tmp/custody-ssh-")),
  (folder) => Effect.sync(() => rmSync(folder, { recursive: true, force: true })),
)

const serverConfig = (folder: string, port: number): string => `
ListenAddress 127.0.0.1:${port}
HostKey ${folder}/host
AuthorizedKeysFile ${folder}/user.pub
AuthenticationMethods publickey
StrictModes no
PermitUserRC no
DisableForwarding yes
PidFile none
SetEnv HOME=${folder} TMPDIR=${folder} XDG_RUNTIME_DIR=${folder} PATH=${folder}/bin:/usr/bin:/bin
`

const clientConfig = (folder: string): string => `
HostName 127.0.0.1
HostKeyAlias far
UserKnownHostsFile ${folder}/known_hosts
GlobalKnownHostsFile /dev/null
StrictHostKeyChecking yes
IdentitiesOnly yes
IdentityAgent none
BatchMode yes
`

/** The server lets in the present user. It ends with the scope, and after five minutes at the latest. */
export const startSshd = Effect.gen(function* () {
  const [shell, folder] = [yield* Shell, yield* newFolder]
  const path = (name: string): string => join(folder, name)
  for (const key of ["host", "user", "stranger"]) {
    yield* shell.string(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path(key)])
  }
  mkdirSync(path("bin"))
  symlinkSync(process.execPath, path("bin/node"))
  symlinkSync(cli, path("bin/custody"))
  writeFileSync(path("known_hosts"), `far ${readFileSync(path("host.pub"), "utf8")}`)
  writeFileSync(path("ssh_config"), clientConfig(folder))
  // As root, Debian's sshd needs this empty folder, which only the system's service would make.
  if (process.platform === "linux" && process.getuid?.() === 0) mkdirSync("/run/sshd", { recursive: true, mode: 0o755 })

  const port = yield* freePort
  writeFileSync(path("sshd_config"), serverConfig(folder, port))
  const server = yield* shell.start([sshdPath, "-D", "-e", "-f", path("sshd_config")], { timeout: "5 minutes" })
  yield* server.expect({ text: "Server listening", timeout: "30 seconds" })
  const ssh: Sshd["ssh"] = (line, login = {}) => {
    const options = ["-F", path("ssh_config"), "-i", path(login.key ?? "user"), "-p", String(login.port ?? port)]
    return ["ssh", ...options, "far", line]
  }
  return { port, folder, ssh } satisfies Sshd
})
