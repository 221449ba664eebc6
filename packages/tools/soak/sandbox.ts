// Each host runs in namespaces of its own, so that what it exhausts and what it kills can only be its own.
import { type ChildProcessByStdio, spawn, spawnSync } from "node:child_process"
import { join } from "node:path"
import type { Readable } from "node:stream"

export const bounds = { descriptors: 512, terminals: 64, diskBytes: 32 * 1024 * 1024 }

/** A small disk, in place of a folder that every Linux has, and seen by nobody else. */
export const disk = "/dev/shm"
export const temporaryFolder = join(disk, "tmp")
export const runtimeFolder = join(disk, "run")

const unshare = ["--user", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]

/** Only root can mount. In a second user namespace the host has another uid, and so loses every capability. */
const asOrdinaryUser = "unshare --user --map-user=1000 --map-group=1000"

// The shell stays as pid 1, where it reaps orphans. When it exits, the kernel kills all that is left.
const init = `
mount -t tmpfs -o size=${bounds.diskBytes} soak ${disk} &&
mount -t devpts -o newinstance,ptmxmode=666,max=${bounds.terminals} soak /dev/pts &&
mkdir ${temporaryFolder} ${runtimeFolder} &&
export XDG_RUNTIME_DIR=${runtimeFolder} TMPDIR=${temporaryFolder} &&
prlimit --nofile=${bounds.descriptors} -- ${asOrdinaryUser} -- "$@"
exit`

const sandboxed = (argv: ReadonlyArray<string>): Array<string> => [...unshare, "sh", "-c", init, "soak-init", ...argv]

/** Why this machine cannot make a sandbox, if it cannot. */
export const sandboxObstacle = (): string | undefined => {
  const { status, error, stderr } = spawnSync("unshare", sandboxed(["true"]), { encoding: "utf8" })
  return status === 0 ? undefined : (error?.message ?? stderr.trim())
}

/** Killing the child ends everything in the sandbox. */
export const spawnSandboxed = (argv: ReadonlyArray<string>): ChildProcessByStdio<null, Readable, null> =>
  spawn("unshare", sandboxed(argv), { stdio: ["ignore", "pipe", "inherit"] })
