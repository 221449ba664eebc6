// Starts processes that read and discard the output of released processes, so that those never die of a closed pipe.
import type { ChildProcess } from "node:child_process"
import { errnoOf } from "../../model/errno.ts"
import type { OutputEnd } from "../pipes/streams.ts"
import { endScript, spawnScript } from "../spawn.ts"
import type { Report } from "../treeParts.ts"

// This script discards descriptor 3 until its last writer has gone. The host's descriptors are non-blocking, and `cat`
// cannot wait on those. So on Linux it opens a pipe afresh, and for anything else it runs `cat` again after a pause.
// That includes a FIFO, whose opening would wait for ever if its writer had just gone.
const discard = `
[ -p /proc/self/fd/3 ] && case $(readlink /proc/self/fd/3) in /*) ;; *) exec cat /proc/self/fd/3 ;; esac
while :; do
  case $(cat <&3 2>&1 >/dev/null) in *"temporarily unavailable"*) sleep 0.1 ;; *) exit ;; esac
done`

export class OutputDiscarders {
  private readonly outputs: ReadonlyArray<OutputEnd>
  private readonly report: Report
  private waiting: ReadonlyArray<ChildProcess> | undefined

  constructor(outputs: Iterable<OutputEnd>, report: Report) {
    this.outputs = [...outputs]
    this.report = report
  }

  /** Starts readers that begin to read only if the host dies. */
  prepare(): void {
    this.waiting ??= this.start(`read -r _${discard}`, (fd) => ["pipe", "ignore", "ignore", fd])
  }

  async cancel(): Promise<void> {
    const waiting = this.waiting ?? []
    this.waiting = undefined
    await Promise.all(waiting.map(endScript))
  }

  /** Replaces the waiting readers, if there are any, with ones that read at once. The host must not read after this. */
  takeOver(): Promise<void> {
    // Passing a descriptor as stdin makes it blocking, so that could not be done while the host was still reading it.
    if (this.waiting !== undefined) this.start(`exec 3<&0${discard}`, (fd) => [fd, "ignore", "ignore"])
    return this.cancel()
  }

  private start(script: string, stdio: (fd: number) => Parameters<typeof spawnScript>[2]): ReadonlyArray<ChildProcess> {
    const fail = (error: unknown): void =>
      this.report(`Cannot keep a released process's output open: ${errnoOf(error)}`)
    return this.outputs.flatMap((output) => {
      const fd = output.descriptor()
      try {
        return fd === undefined ? [] : spawnScript("custody-drain", script, stdio(fd)).on("error", fail)
      } catch (error) {
        fail(error)
        return []
      }
    })
  }
}
