import { type ChildProcess, spawn } from "node:child_process"
import { Socket } from "node:net"
import { Readable, Writable } from "node:stream"
import type { Fd, Inlet, Pipes, Spec } from "../Engine.ts"
import { errnoOf } from "../errno.ts"
import type { Child, ChildEvents, Source } from "./Child.ts"
import { streamInlet, streamSource } from "./streams.ts"

const stdioOf = (fd: Fd): "ignore" | "pipe" | number => (fd === "ignore" || typeof fd === "number" ? fd : "pipe")

const failureOf = (child: ChildProcess): Promise<string> =>
  new Promise((resolve) => child.on("error", (error) => resolve(errnoOf(error))))

/** Spawns on pipes. Gives the child at once, or else the errno, which Node tells only later. May also throw it. */
export const spawnOnPipes = (file: string, spec: Spec, io: Pipes, events: ChildEvents): Child | Promise<string> => {
  const [argv0, ...args] = spec.argv
  const merged = io.fds[2] === "stdout"
  const options = { cwd: spec.cwd, env: spec.env, stdio: io.fds.map(stdioOf), detached: io.session === "own" }
  const child = merged
    ? spawn("/bin/sh", ["-c", 'exec "$0" "$@" 2>&1', file, ...args], options)
    : spawn(file, args, { ...options, argv0 })
  if (child.pid === undefined) return failureOf(child)
  child.on("error", (error) => events.report(error.message))
  child.on("exit", (exitCode, signal) =>
    events.onExit(signal === null ? { _tag: "Exited", exitCode: exitCode ?? 0 } : { _tag: "Signaled", signal }),
  )
  const inputs = new Map<number, Inlet>()
  const outputs = new Map<number, Source>()
  io.fds.forEach((kind, fd) => {
    const stream = child.stdio[fd]
    if ((kind === "input" || kind === "duplex") && stream instanceof Writable) inputs.set(fd, streamInlet(stream))
    if ((kind === "output" || kind === "duplex") && stream instanceof Readable) outputs.set(fd, streamSource([stream]))
  })
  return {
    pid: child.pid,
    inputs,
    outputs,
    terminal: undefined,
    setRef: (ref) => {
      for (const handle of [child, ...child.stdio.filter((stream) => stream instanceof Socket)]) {
        handle[ref ? "ref" : "unref"]()
      }
    },
    close: () => child.stdio.forEach((stream) => stream?.destroy()),
  }
}
