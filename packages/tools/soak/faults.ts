// The faults. Each strikes in the middle of a round, and lasts for as long as its scope.
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { subscribe } from "node:diagnostics_channel"
import { once } from "node:events"
import { closeSync, constants, openSync, renameSync, rmSync, writeFileSync } from "node:fs"
import type { Socket } from "node:net"
import { join } from "node:path"
import { Effect, type Scope } from "effect"
import { afterKill } from "../../custody/src/job/manager/stopTree.ts"
import { errnoOf } from "../../custody/src/model/errno.ts"
import { kill, processes } from "./machine.ts"
import type { EngineName } from "./Report.ts"
import { bounds, disk } from "./sandbox.ts"
import { logDir } from "./services.ts"
import { below } from "./story.ts"

/** About how many rounds in a hundred draw each. Those that take a second or more are rare. */
export const faultWeights = {
  none: 13,
  "failed signals": 1,
  "full disk": 8,
  "deleted log folder": 2,
  "no descriptors": 16,
  "no terminals": 8,
  "blocked event loop": 1,
  "killed helper or watchdog": 12,
  "killed keeper": 10,
  "killed host": 1,
  "suspended host": 1,
  "cut connection": 30,
  "killed daemon": 10,
}

export type Fault = keyof typeof faultWeights

/** The daemon has no simulated signals, and descriptors of its own. */
const spared: Readonly<Record<EngineName, ReadonlyArray<Fault>>> = {
  supervisor: ["cut connection", "killed daemon"],
  node: ["cut connection", "killed daemon", "killed keeper"],
  daemon: ["failed signals", "no descriptors"],
}

/** Whether the fault may take a job out of this host's reach. */
export const losesLink = (fault: Fault): boolean => fault === "cut connection" || fault === "killed daemon"

/**
 * A lost link frees all that was kept for it, which would hide a leak. So links are lost only in this many rounds, which
 * lie in the first quarter of any run that is long enough to judge the heap.
 */
const roundsThatLoseLinks = 80

export const applies = (fault: Fault, engine: EngineName, round: number): boolean =>
  !spared[engine].includes(fault) && (round < roundsThatLoseLinks || !losesLink(fault))

/** Gives whether it found something to strike. */
type Strike = (engine: EngineName) => Effect.Effect<boolean, never, Scope.Scope>

const fillDisk: Strike = () => {
  const path = join(disk, "filler")
  const fill = Effect.try({ try: () => writeFileSync(path, Buffer.alloc(bounds.diskBytes)), catch: errnoOf })
  return Effect.acquireRelease(
    Effect.match(fill, { onSuccess: () => false, onFailure: (code) => code === "ENOSPC" }),
    () => Effect.sync(() => rmSync(path)),
  )
}

const deleteLogs: Strike = () =>
  Effect.sync(() => {
    renameSync(logDir, `${logDir}.old`)
    rmSync(`${logDir}.old`, { recursive: true })
    return true
  })

/** Keeps the file open as often as the sandbox allows, but for a few, so that starts fail at every one of their steps. */
const exhaust = Effect.fnUntraced(function* (path: string, bound: number, spare: number) {
  const held: Array<number> = []
  const takeAll = Effect.sync(() => {
    try {
      while (held.length <= bound) held.push(openSync(path, constants.O_RDWR | constants.O_NOCTTY))
    } catch {
      held.splice(0, spare).forEach((fd) => closeSync(fd))
    }
    assert(held.length <= bound, `the sandbox does not bound ${path}`)
  })
  yield* Effect.addFinalizer(() => Effect.sync(() => held.forEach((fd) => closeSync(fd))))
  yield* takeAll
  yield* Effect.forkScoped(Effect.forever(Effect.delay(takeAll, 2)))
  return true
})

/** For longer than any of the product's own short deadlines. */
const blockLoop: Strike = () =>
  Effect.sync(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, afterKill + 100) === "timed-out")

/** A shell stops this process, and continues it after as long. */
const suspendHost: Strike = () =>
  Effect.promise(async () => {
    const script = `kill -s STOP ${process.pid} && sleep ${(afterKill + 100) / 1000} && kill -s CONT ${process.pid}`
    const [exitCode] = await once(spawn("sh", ["-c", script], { stdio: "ignore" }), "exit")
    return exitCode === 0
  })

/** The socket that this process opened last. In a client of the daemon, that is its link. */
let connection: Socket | undefined
subscribe("net.client.socket", (message) => (connection = Object(message).socket))

const cutConnection: Strike = () => Effect.sync(() => connection?.destroyed === false && connection.destroy().destroyed)

const killNamed = (names: ReadonlyArray<string>, most: number): Effect.Effect<boolean> =>
  Effect.sync(() => {
    const targets = processes().filter(({ name, zombie }) => names.includes(name) && !zombie)
    return targets.slice(0, most).filter(({ pid }) => kill(pid)).length > 0
  })

/** Starts a second host, and kills it while it is busy. The audit then finds whatever it has left. */
const killHost: Strike = Effect.fnUntraced(function* (engine) {
  const folder = join(disk, "victim")
  // A daemon can still open a log for a host that has just died, so the last victim's logs are removed only now.
  rmSync(folder, { recursive: true, force: true })
  const args = [join(import.meta.dirname, "victim.ts"), engine, `${yield* below(2 ** 30)}`, folder]
  const victim = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] })
  const closed = once(victim, "close")
  yield* Effect.promise(() => Promise.race([once(victim.stdout.resume(), "data"), closed]))
  yield* Effect.sleep(yield* below(100))
  victim.kill("SIGKILL")
  const [, signal] = yield* Effect.promise(() => closed)
  assert.equal(signal, "SIGKILL", "the second host ended by itself")
  return true
})

export const strikes: Readonly<Record<Fault, Strike>> = {
  none: () => Effect.succeed(false),
  // The round's stories bring these about themselves.
  "failed signals": () => Effect.succeed(true),
  "full disk": fillDisk,
  "deleted log folder": deleteLogs,
  "no descriptors": () => Effect.flatMap(below(9), (spare) => exhaust("/dev/null", bounds.descriptors, spare)),
  "no terminals": () => exhaust("/dev/ptmx", bounds.terminals, 0),
  "blocked event loop": blockLoop,
  "killed helper or watchdog": () => killNamed(["custody-helper", "custody-watchdog"], 1),
  "killed keeper": () => killNamed(["custody-keeper"], 3),
  "killed host": killHost,
  "suspended host": suspendHost,
  "cut connection": cutConnection,
  "killed daemon": () => killNamed(["custody-daemon"], 1),
}
