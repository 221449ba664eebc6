// The host's ends of a job's pipes.
import { type ChildProcess, spawn } from "node:child_process"
import { Duplex, Readable, Writable } from "node:stream"
import { errnoOf } from "../../model/errno.ts"
import type { Pipes } from "../Engine.ts"
import { type InputEnd, type OutputEnd, streamInput, streamOutput } from "../pipes/streams.ts"
import { helperFolder } from "./Keeper.ts"

export class Ends {
  readonly inputs = new Map<number, InputEnd>()
  readonly outputs = new Map<number, OutputEnd>()
  private readonly readable: Array<Readable> = []
  private standby: ChildProcess | undefined

  constructor({ stdio }: ChildProcess, { fds }: Pipes) {
    fds.forEach((kind, fd) => {
      const stream = stdio?.[fd]
      // A child that has finished writing may still want to read.
      if (kind === "duplex" && stream instanceof Duplex) stream.allowHalfOpen = true
      if (kind !== "output" && stream instanceof Writable) this.inputs.set(fd, streamInput(stream))
      if (kind !== "input" && stream instanceof Readable) {
        this.outputs.set(fd, streamOutput([stream]))
        this.readable.push(stream)
      }
    })
  }

  setRef(ref: boolean): void {
    for (const end of [...this.inputs.values(), ...this.outputs.values()]) end.setRef(ref)
  }

  /** Starts a process that takes over the reading when these ends close, also if that is by the host's death. */
  keepOutputsOpen(binary: string, report: (message: string) => void): void {
    const open = this.readable.filter((stream) => !stream.destroyed)
    if (this.standby !== undefined || open.length === 0) return
    const fail = (error: unknown): void => report(`Cannot keep a released process's output open: ${errnoOf(error)}`)
    try {
      const stdio = ["pipe" as const, "ignore" as const, "ignore" as const, ...open]
      this.standby = spawn(binary, ["discard", `${open.length}`], { cwd: helperFolder(), stdio, detached: true })
      this.standby.on("error", fail).unref()
      Reflect.get(this.standby.stdin?.on("error", () => {}) ?? {}, "unref")?.call(this.standby.stdin)
    } catch (error) {
      fail(error)
    }
    // Node stops reading a stream that it has given to a child.
    for (const stream of open) stream.read(0)
  }

  close(): void {
    for (const end of [...this.inputs.values(), ...this.outputs.values()]) end.close()
    this.standby?.stdin?.destroy()
  }
}
