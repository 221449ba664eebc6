// The two pipes through which a session's command gets its state and reports it.
import { Effect } from "../../effect.ts"
import type { Tree } from "../../engine/Engine.ts"
import { mostStateBytes, parseReport, reportFd, stateFd } from "../../model/session.ts"
import type { Entry } from "../Entry.ts"

export const sendState = ({ inputs }: Tree, state: Uint8Array): Effect.Effect<void> => {
  const input = inputs.get(stateFd)
  return input === undefined ? Effect.void : Effect.suspend(() => (input.writeNow(state, () => {}), input.end))
}

export class SessionChannel {
  private chunks: Array<Buffer> = []
  private size = 0

  constructor(tree: Tree) {
    tree.outputs.get(reportFd)?.read((bytes) => {
      // A report lists the variables up to three times.
      this.size += bytes.length
      if (this.size <= 4 * mostStateBytes) this.chunks.push(Buffer.from(bytes))
      else this.chunks = []
    })
  }

  get report(): Buffer {
    return Buffer.concat(this.chunks)
  }

  /** After a stop the session is meant to stay as it was. After any other ending, that is a loss, and is not kept quiet. */
  warnOfLoss(entry: Entry): Effect.Effect<void> {
    const { phase } = entry.state
    const status = "ending" in phase ? phase.ending.status : "stopped"
    if (entry.plan.session?.changesState !== true || status === "stopped" || status === "failed") return Effect.void
    if (status === "exited" && parseReport(this.report) !== undefined) return Effect.void
    const cause =
      this.size > mostStateBytes
        ? `the state would pass ${mostStateBytes / 2 ** 20} MiB`
        : status === "signaled"
          ? "a signal ended its shell"
          : "it replaced its shell with exec, or left it early with an EXIT trap of its own"
    return entry.warn(
      `The session has lost what job ${entry.id} changed, its folder included, because ${cause}. ` +
        "The session is as it was before that command.",
    )
  }
}
