// Spawns a leader whose descriptors are pipes, files or the host's own.
import type { ChildProcess } from "node:child_process"
import { closeSync } from "node:fs"
import { Socket } from "node:net"
import { Effect } from "../../effect.ts"
import type { Pipes } from "../Engine.ts"
import { errnoOf } from "../../model/errno.ts"
import { linkProc, readStat } from "../procfs.ts"
import { attempt } from "../../model/attempt.ts"
import { bun } from "../pipes/bun.ts"
import type { Launch } from "./leader.ts"
import { pipeInput, pipeOutput } from "../pipes/descriptors.ts"
import { leaderExit } from "../treeParts.ts"
import type { OpenPipes, RealPipes } from "./sparePipes.ts"
import { spawnClean, type Stdio } from "../spawn.ts"
import type { LocatedStage } from "../stages.ts"
import { giveToUser } from "../users.ts"
import { streamEnds } from "../pipes/streams.ts"

/** The `stdio` entry of stdout, if stderr can be given the same one. */
const sharedOutput = ({ fds }: Pipes, pipes: RealPipes): Stdio | undefined =>
  fds[1] === "ignore" || typeof fds[1] === "number" ? fds[1] : pipes.get(1)?.child

/**
 * Node reports death by a signal that it has no name for as exit code 0. But a dying process closes its descriptors
 * before Node reaps it, and for that moment /proc has the truth. A leader with no output pipe whose end would tell the
 * host to look is given a socket for that, under a number that programs are unlikely to use. The signal is still missed
 * if a descendant holds that socket, or if the leader dies while the host is reaping another child.
 */
const exitWatchFd = 23

const needsExitWatch = ({ fds }: Pipes, os: NodeJS.Platform): boolean =>
  os === "linux" &&
  bun === undefined &&
  process.versions.deno === undefined &&
  fds.length <= exitWatchFd &&
  !fds.includes("output")

const spawnOnPipes = (
  { file, spec, commandLine }: LocatedStage,
  io: Pipes,
  pipes: RealPipes,
  os: NodeJS.Platform,
): ChildProcess => {
  const windows = os === "win32"
  const [argv0, ...args] = spec.argv
  const shared = sharedOutput(io, pipes)
  const stdio = io.fds.map((kind, fd): Stdio => {
    if (kind === "stdout") return shared ?? (windows ? "pipe" : "ignore")
    return kind === "ignore" || typeof kind === "number" ? kind : (pipes.get(fd)?.child ?? "pipe")
  })
  if (needsExitWatch(io, os)) stdio.push(...Array<Stdio>(exitWatchFd - stdio.length).fill("ignore"), "pipe")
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

/** Launches the stage on the pipes that `openPipes` gives, and on the runtime's sockets for the rest. */
export const pipeLaunch =
  (stage: LocatedStage, io: Pipes, os: NodeJS.Platform, openPipes?: OpenPipes): Launch =>
  (env, events) => {
    const { spec } = stage
    const pipes: RealPipes = openPipes?.(io.fds) ?? new Map()
    const inputEnd = pipes.get(0)?.child
    const input = inputEnd === undefined ? undefined : linkProc(`self/fd/${inputEnd}`)
    for (const pipe of pipes.values()) giveToUser(pipe.child, spec)
    let child: ChildProcess | undefined
    try {
      child = spawnOnPipes({ ...stage, spec: { ...spec, env } }, io, pipes, os)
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
    const exitWatch = needsExitWatch(io, os) ? leader.stdio.at(exitWatchFd) : undefined
    if (exitWatch instanceof Socket) exitWatch.on("end", onHangup).on("error", onHangup).resume().unref()
    leader.on("error", (error) => events.report(error.message))
    leader.on("exit", (exitCode, signal) => events.onExit(leaderExit(exitCode, signal ?? (exitCode ? 0 : fatalSignal))))
    const { inputs, outputs } = streamEnds(leader, io)
    for (const [fd, { host, onClosed }] of pipes) {
      if (io.fds[fd] === "input") inputs.set(fd, pipeInput(host, onClosed))
      else outputs.set(fd, pipeOutput(host, onHangup))
    }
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
        exitWatch?.destroy()
        for (const end of ends) end.close()
      },
    }
  }
