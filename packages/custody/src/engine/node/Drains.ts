// Keeps a reader on the outputs of processes that are let go, so that they never die of a closed pipe.
import type { ChildProcess } from "node:child_process"
import { errnoOf } from "../../model/errno.ts"
import type { OutputEnd } from "../pipes/streams.ts"
import { endScript, spawnScript } from "../spawn.ts"
import type { Report } from "../treeParts.ts"

// The host's descriptors are non-blocking, which `cat` cannot wait on. Linux can open a pipe afresh; anything else is
// tried again. That includes a FIFO, whose opening would wait for ever if its writer had just gone. It all ends with the
// last writer.
const discard = `
[ -p /proc/self/fd/3 ] && case $(readlink /proc/self/fd/3) in /*) ;; *) exec cat /proc/self/fd/3 ;; esac
while :; do
  case $(cat <&3 2>&1 >/dev/null) in *"temporarily unavailable"*) sleep 0.1 ;; *) exit ;; esac
done`

export class Drains {
  private readonly sources: ReadonlyArray<OutputEnd>
  private readonly report: Report
  private standing: ReadonlyArray<ChildProcess> | undefined

  constructor(sources: Iterable<OutputEnd>, report: Report) {
    this.sources = [...sources]
    this.report = report
  }

  /** Starts readers that wait for the host's death. */
  standBy(): void {
    this.standing ??= this.start(`read -r _${discard}`, (fd) => ["pipe", "ignore", "ignore", fd])
  }

  async standDown(): Promise<void> {
    const standing = this.standing ?? []
    this.standing = undefined
    await Promise.all(standing.map(endScript))
  }

  /** If any stand by, replaces them with readers that read now. The host must not read after this. */
  takeOver(): Promise<void> {
    // As a standard input the descriptor is made blocking, which is why it could not be one before.
    if (this.standing !== undefined) this.start(`exec 3<&0${discard}`, (fd) => [fd, "ignore", "ignore"])
    return this.standDown()
  }

  private start(script: string, stdio: (fd: number) => Parameters<typeof spawnScript>[2]): ReadonlyArray<ChildProcess> {
    const fail = (error: unknown): void =>
      this.report(`Cannot keep a released process's output open: ${errnoOf(error)}`)
    return this.sources.flatMap((source) => {
      const fd = source.descriptor()
      try {
        return fd === undefined ? [] : spawnScript("custody-drain", script, stdio(fd)).on("error", fail)
      } catch (error) {
        fail(error)
        return []
      }
    })
  }
}
