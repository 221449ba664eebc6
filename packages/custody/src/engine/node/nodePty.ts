// Spawns a leader on a terminal through node-pty. Only its two native calls are used, because its JavaScript loses the
// tail of the output, writes and resizes through descriptors that it has closed, and spins on a full terminal.
// A running leader keeps the host alive, even once it is let go.
import { spawnSync } from "node:child_process"
import { chownSync, closeSync, constants, existsSync, openSync, readFileSync } from "node:fs"
import { setTimeout } from "node:timers/promises"
import { ReadStream } from "node:tty"
import { dirname, join, resolve } from "node:path"
import { Deferred, Effect } from "../../effect.ts"
import type { LeaderExit, Spec } from "../Engine.ts"
import { isHidden, isOwnProc, readLoad, readProc, readStat } from "../procfs.ts"
import { attempt } from "../../model/attempt.ts"
import { changesUser } from "../locate.ts"
import { type Launch, withTerminalErrno } from "./leader.ts"
import { type DirectOutput, directOutput, pollingInput } from "../pipes/descriptors.ts"
import { leaderExit } from "../treeParts.ts"
import type { Platform } from "../platform.ts"
import { inheritable } from "../spawn.ts"
import { Unavailable } from "../../model/errors.ts"
import { ownRequire, unpacked } from "../ownFiles.ts"
import type { TerminalSize } from "../../model/options.ts"

interface NodePtyBinding {
  fork(
    file: string,
    args: ReadonlyArray<string>,
    env: ReadonlyArray<string>,
    cwd: string,
    cols: number,
    rows: number,
    uid: number,
    gid: number,
    utf8: boolean,
    helper: string,
    onExit: (exitCode: number, signal: number) => void,
  ): { readonly fd: number; readonly pid: number; readonly pty: string }
  resize(fd: number, cols: number, rows: number, xPixels: number, yPixels: number): void
}

interface NodePty {
  readonly binding: NodePtyBinding
  /** The program through which macOS spawns. */
  readonly helper: string
}

const errnos: Readonly<Record<string, string>> = {
  "No such file or directory": "ENOENT",
  "Permission denied": "EACCES",
  "Argument list too long": "E2BIG",
  "Operation not permitted": "EPERM",
  "Text file busy": "ETXTBSY",
  "Cannot allocate memory": "ENOMEM",
}

/** node-pty's child tells of a failed exec only by a line on the terminal and exit code 1. */
const awaitExec = (pid: number, exit: Effect.Effect<LeaderExit>, output: DirectOutput): Effect.Effect<void, string> =>
  Effect.gen(function* () {
    for (;;) {
      // If /proc cannot be read, the exec is taken to have worked, and a failure shows as that exit.
      const state = attempt(() => readStat(pid) ?? { forked: !isHidden(pid), dead: true })
      if (!state?.forked) return
      if (state.dead) break
      yield* Effect.promise(() => setTimeout(1))
    }
    const ending = yield* exit
    if (ending._tag !== "Exited" || ending.exitCode !== 1) return
    const [, cause] =
      /^(?:execvp\(3\)|(?:chdir|set[ug]id)\(2\)) failed\.: (.*)\r\n$/.exec(output.peek().toString()) ?? []
    if (cause !== undefined) return yield* Effect.fail(errnos[cause] ?? cause)
  })

/**
 * node-pty makes a thread after its fork, and aborts the host if Linux's limit on processes forbids that. So where the
 * machine has nearly that many, this throws unless a shell can fork twice.
 */
const needRoomForThread = (): void => {
  const limit = Number(/^Max processes +(\d+)/m.exec(readProc("self/limits") ?? "")?.[1] ?? Infinity)
  const { tasks } = readLoad()
  if (tasks + 16 < limit || spawnSync("/bin/sh", ["-c", ": | :"], { stdio: "ignore", timeout: 1000 }).status === 0)
    return
  throw Object.assign(new Error("No room for a process and a thread"), { code: "EAGAIN" })
}

/** Launches `file` on a new terminal. */
export const nodePtyLaunch =
  (
    { binding, helper }: NodePty,
    file: string,
    spec: Spec,
    { cols, rows }: TerminalSize,
    { os, run }: Platform,
  ): Launch =>
  (env, events) => {
    const exit = Deferred.makeUnsafe<LeaderExit>()
    const onExit = (exitCode: number, signal: number): void => {
      const ending = leaderExit(exitCode, signal)
      closeSlave()
      events.onExit(ending)
      Deferred.doneUnsafe(exit, Effect.succeed(ending))
    }
    // The name to look up is also argv[0], so it is kept wherever the lookup is sure to agree with ours.
    const [name, ...args] = spec.argv
    const program = env.PATH === undefined ? file : name
    const pairs = Object.entries(env).map((pair) => pair.join("="))
    // node-pty changes neither id unless it is given both.
    const { uid = process.getuid?.() ?? -1, gid = process.getgid?.() ?? -1 } = changesUser(spec)
      ? spec
      : { uid: -1, gid: -1 }
    if (os === "linux") needRoomForThread()
    const { fd, pid, pty } = withTerminalErrno(() =>
      binding.fork(program, args, pairs, spec.cwd, cols, rows, uid, gid, true, helper, onExit),
    )

    if (spec.uid !== undefined) attempt(() => chownSync(pty, uid, -1))

    // The host keeps the slave open. Otherwise a leader that redirects its descriptors would end the output, and the
    // master would be closed, which hangs up on the leader.
    let slave = attempt(() => openSync(pty, constants.O_RDONLY | constants.O_NOCTTY | constants.O_NONBLOCK))
    const closeSlave = (): void => {
      if (slave !== undefined) closeSync(slave)
      slave = undefined
    }

    let master: ReadStream | undefined
    const output = directOutput(fd, (options) => (master = new ReadStream(fd, options)))
    const input = pollingInput(output.descriptor)
    const whileOpen = (): number | undefined => (master?.destroyed ? undefined : fd)
    inheritable.add(whileOpen)

    const isOn = async (setting: string): Promise<boolean> => {
      if (output.descriptor() === undefined) return true
      const { stdout } = await run("/bin/sh", ["-c", 'exec stty -a <"$0"', pty])
      return !stdout.split(/\s+/).includes(`-${setting}`)
    }

    return {
      pid,
      started: os === "linux" && isOwnProc() ? awaitExec(pid, Deferred.await(exit), output) : Effect.void,
      inputs: new Map([[0, { ...input, end: Effect.void }]]),
      outputs: new Map([[1, output]]),
      terminal: {
        resize: (size) =>
          Effect.sync(() => {
            if (output.descriptor() !== undefined) attempt(() => binding.resize(fd, size.cols, size.rows, 0, 0))
          }),
        canonical: Effect.promise(() => isOn("icanon").catch(() => true)),
        echoes: Effect.promise(() => isOn("echo").catch(() => true)),
        isCostlyToAsk: true,
      },
      input: pty,
      setRef: (ref) => [input, output].forEach((end) => end.setRef(ref)),
      close: () => {
        input.close()
        output.close()
        closeSlave()
        inheritable.delete(whileOpen)
      },
    }
  }

const isMusl = (): boolean =>
  process.platform === "linux" && /\/ld-musl-/.test(attempt(() => readProc("self/maps")) ?? "")

/** Whether the file that node-pty would load was linked against glibc. Under musl that one loads, and later crashes. */
const needsGlibc = (root: string): boolean => {
  const file = ["build/Release", "build/Debug", `prebuilds/linux-${process.arch}`]
    .map((folder) => join(root, folder, "pty.node"))
    .find((one) => existsSync(one))
  return file !== undefined && readFileSync(file).includes("libc.so.6\0")
}

let loaded: NodePty | undefined

const load = (): NodePty => {
  const require = ownRequire()
  const loader = require.resolve("node-pty/lib/utils.js")
  if (isMusl() && needsGlibc(join(loader, "../..")))
    throw new Error("it is built for glibc and this system has musl, so it must be built from source")
  const { dir, module }: { dir: string; module: NodePty["binding"] } = require(loader).loadNativeModule("pty")
  return { binding: module, helper: unpacked(resolve(dirname(loader), dir, "spawn-helper")) }
}

const tryLoad = Effect.try({
  try: () => (loaded ??= load()),
  catch: (error) =>
    new Unavailable({
      reason: "Pty",
      message:
        `Cannot open a terminal: the optional package node-pty did not load (${String(error).split("\n")[0]}). ` +
        "Reinstall with optional dependencies, and a C++ compiler if it has no build for this system, or use pipes.",
    }),
})

const underDeno = (): Unavailable =>
  new Unavailable({
    reason: "Pty",
    message:
      "Cannot open a terminal: under Deno the node engine would lose output. Use the supervisor engine, on Linux, or pipes.",
  })

export const loadNodePty: Effect.Effect<NodePty, Unavailable> = Effect.suspend(() =>
  process.versions.deno === undefined ? tryLoad : Effect.fail(underDeno()),
)
