// A leader on pipes.
import type { ChildProcess } from "node:child_process"
import { closeSync } from "node:fs"
import { Socket } from "node:net"
import { Duplex, Readable, Writable } from "node:stream"
import { Effect } from "effect"
import type { Pipes } from "../Engine.ts"
import { errnoOf } from "../../model/errno.ts"
import { linkProc, readStat } from "../procfs.ts"
import { attempt } from "../../model/attempt.ts"
import { bun } from "../pipes/bun.ts"
import type { Launch } from "./Child.ts"
import { type InputEnd, type OutputEnd, streamInput, streamOutput } from "../pipes/streams.ts"
import { pipeInput, pipeOutput } from "../pipes/descriptors.ts"
import { leaderExit } from "../treeParts.ts"
import type { RealPipes } from "./realPipes.ts"
import { spawnClean, type Stdio } from "../spawn.ts"
import type { Stage } from "../stages.ts"
import { giveToUser } from "../users.ts"

/** What descriptor 1 is made from, if descriptor 2 can be made from the same. */
const shareable = ({ fds }: Pipes, pipes: RealPipes): Stdio | undefined =>
  fds[1] === "ignore" || typeof fds[1] === "number" ? fds[1] : pipes.get(1)?.child

/**
 * Node reports death by a signal that it has no name for as exit code 0. But a dying process closes its descriptors
 * before Node reaps it, and for that moment /proc has the truth. A leader with no output pipe whose end would tell the
 * host to look is given a socket for that, under a number that programs are unlikely to use.
 */
const deathNotice = 23

const needsDeathNotice = ({ fds }: Pipes, os: NodeJS.Platform): boolean =>
  os === "linux" &&
  bun === undefined &&
  process.versions.deno === undefined &&
  fds.length <= deathNotice &&
  !fds.includes("output")

const spawnLeader = (
  { file, spec, commandLine }: Stage,
  io: Pipes,
  pipes: RealPipes,
  os: NodeJS.Platform,
): ChildProcess => {
  const windows = os === "win32"
  const [argv0, ...args] = spec.argv
  const shared = shareable(io, pipes)
  const stdio = io.fds.map((kind, fd): Stdio => {
    if (kind === "stdout") return shared ?? (windows ? "pipe" : "ignore")
    return kind === "ignore" || typeof kind === "number" ? kind : (pipes.get(fd)?.child ?? "pipe")
  })
  if (needsDeathNotice(io, os)) stdio.push(...Array<Stdio>(deathNotice - stdio.length).fill("ignore"), "pipe")
  // On Windows "detached" would mean a console of its own, and would let the leader outlive the host.
  const options = {
    cwd: spec.cwd,
    env: spec.env,
    uid: spec.uid,
    gid: spec.gid,
    stdio,
    detached: io.session === "own" && !windows,
  }
  if (windows) {
    // The line is quoted already. As the first argument, which Node is told to leave as it is, it is passed whole.
    const [line, rest] = commandLine === undefined ? [argv0, args] : [commandLine, []]
    return spawnClean(file, rest, {
      ...options,
      argv0: line,
      windowsHide: io.session === "own",
      windowsVerbatimArguments: true,
    })
  }
  return io.fds[2] === "stdout" && shared === undefined
    ? spawnClean("/bin/sh", ["-c", 'exec "$0" "$@" 2>&1', file, ...args], options)
    : spawnClean(file, args, { ...options, argv0 })
}

const endsOf = (
  child: ChildProcess,
  { fds }: Pipes,
  pipes: RealPipes,
  onHangup: () => void,
): { inputs: Map<number, InputEnd>; outputs: Map<number, OutputEnd> } => {
  const inputs = new Map<number, InputEnd>()
  const outputs = new Map<number, OutputEnd>()
  fds.forEach((kind, fd) => {
    const pipe = pipes.get(fd)?.host
    const stream = child.stdio[fd]
    // A child that has finished writing may still want to read.
    if (kind === "duplex" && stream instanceof Duplex) stream.allowHalfOpen = true
    if (kind === "input" || kind === "duplex") {
      if (pipe !== undefined) inputs.set(fd, pipeInput(pipe, pipes.get(fd)?.onClosed))
      else if (stream instanceof Writable) inputs.set(fd, streamInput(stream))
    }
    if (kind === "output" || kind === "duplex") {
      const streams = fd === 1 && fds[2] === "stdout" ? [stream, child.stderr] : [stream]
      const readable = streams.filter((one) => one instanceof Readable)
      outputs.set(fd, pipe === undefined ? streamOutput(readable) : pipeOutput(pipe, onHangup))
    }
  })
  return { inputs, outputs }
}

/** Launches the stage on the pipes that `openPipes` gives, and on the runtime's sockets for the rest. */
export const pipeLaunch =
  (stage: Stage, io: Pipes, os: NodeJS.Platform, openPipes: () => RealPipes): Launch =>
  (env, events) => {
    const { spec } = stage
    const pipes = openPipes()
    const inputEnd = pipes.get(0)?.child
    const input = inputEnd === undefined ? undefined : linkProc(`self/fd/${inputEnd}`)
    for (const pipe of pipes.values()) giveToUser(pipe.child, spec)
    let child: ChildProcess | undefined
    try {
      child = spawnLeader({ ...stage, spec: { ...spec, env } }, io, pipes, os)
    } finally {
      for (const pipe of pipes.values()) {
        closeSync(pipe.child)
        if (child?.pid !== undefined) continue
        closeSync(pipe.host)
        pipe.onClosed?.()
      }
    }
    const leader = child
    if (leader.pid === undefined) {
      return new Promise((resolve) =>
        leader.on("error", (error) => {
          for (const stream of leader.stdio ?? []) stream?.destroy()
          resolve(errnoOf(error))
        }),
      )
    }
    const { pid } = leader
    let fatalSignal = 0
    const onHangup = (): void => {
      if (leader.exitCode === null && leader.signalCode === null)
        fatalSignal ||= attempt(() => readStat(pid))?.fatalSignal ?? 0
    }
    const notice = needsDeathNotice(io, os) ? leader.stdio.at(deathNotice) : undefined
    if (notice instanceof Socket) notice.on("end", onHangup).on("error", onHangup).resume().unref()
    leader.on("error", (error) => events.report(error.message))
    leader.on("exit", (exitCode, signal) => events.onExit(leaderExit(exitCode, signal ?? (exitCode ? 0 : fatalSignal))))
    const { inputs, outputs } = endsOf(leader, io, pipes, onHangup)
    const ends = [...inputs.values(), ...outputs.values()]
    return {
      pid,
      started: Effect.void,
      inputs,
      outputs,
      terminal: undefined,
      input: input ?? (os === "linux" && io.fds[0] !== "ignore" ? linkProc(`${pid}/fd/0`) : undefined),
      setRef: (ref) => {
        leader[ref ? "ref" : "unref"]()
        for (const end of ends) end.setRef(ref)
      },
      close: () => {
        notice?.destroy()
        for (const end of ends) end.close()
      },
    }
  }
