// A process cannot tell an input that was cut short from a complete one, so `sort -o file` would write half of a file.
// While a stop ends a writer, the host therefore keeps the reader's pipe open until the reader has had the signal too.
import { closeSync, constants, openSync } from "node:fs"
import { attempt } from "../../model/attempt.ts"
import { pipeOf } from "../procfs.ts"

/** Holds both ends of each pipe, so that its reader sees no end of input and its writer gets no SIGPIPE. */
export class HeldInputs {
  private readonly descriptors = new Map<string, number>()

  /** Holds the standard input of this process, if that is a pipe which the host may open. */
  hold(pid: number): void {
    const pipe = pipeOf(pid, 0)
    if (pipe === undefined || this.descriptors.has(pipe)) return
    const { O_NOCTTY, O_NONBLOCK, O_RDWR } = constants
    attempt(() => this.descriptors.set(pipe, openSync(`/proc/${pid}/fd/0`, O_RDWR | O_NONBLOCK | O_NOCTTY)))
  }

  /** Closes every pipe but those that are named. */
  release(except: ReadonlyArray<string | undefined> = []): void {
    for (const [pipe, fd] of this.descriptors) {
      if (except.includes(pipe)) continue
      this.descriptors.delete(pipe)
      closeSync(fd)
    }
  }
}
