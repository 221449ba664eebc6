import { Effect } from "effect"
import type { InvalidOptions, JobNotFound } from "../../model/errors.ts"
import type { Job } from "../../Job.ts"
import type { Waiting } from "../../agent/UserControls.ts"
import type { Custody } from "./Custody.ts"

export interface Target {
  readonly id: string
  readonly owner?: string
}

export type FindJob = (target: Target) => Effect.Effect<Job, JobNotFound | InvalidOptions>

/** A client that watches a foreground command must be able to read how it ended, so this many are remembered. */
const mostRemembered = 16

/** Finds terminals, and also foreground commands, which the `TerminalManager` does not know. */
export const makeFindJob = ({ terminals, controls }: Custody): FindJob => {
  let remembered: ReadonlyArray<Waiting> = []
  return Effect.fnUntraced(function* ({ id, owner }) {
    const isMeant = ({ job, session, foreground }: Waiting): boolean =>
      foreground && job.id === id && (owner === undefined || owner === session)
    const running = (yield* controls.waiting).find(isMeant)
    if (running !== undefined && !remembered.includes(running))
      remembered = [...remembered, running].slice(-mostRemembered)
    return yield* Effect.catchTag(terminals.get(id, { owner }), "JobNotFound", (error) => {
      const command = remembered.find(isMeant)
      return command === undefined ? Effect.fail(error) : Effect.succeed(command.job)
    })
  })
}
