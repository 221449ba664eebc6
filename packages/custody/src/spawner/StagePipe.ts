// A kernel pipe from one stage of a pipeline to the next, so that their bytes never pass through the host.
import { Effect, type Scope } from "../effect.ts"
import { attempt } from "../model/attempt.ts"
import { linkProc } from "../engine/procfs.ts"
import type { LocalInternals } from "../Jobs.ts"
import type { ProcessRequest } from "./Request.ts"

export interface StagePipe {
  /** Makes the earlier stage write to it, on this descriptor. */
  readonly from: (request: ProcessRequest, fd: number) => ProcessRequest
  /** Makes it the later stage's stdin. */
  readonly into: (request: ProcessRequest) => ProcessRequest
}

/**
 * Gives `undefined` where the host must relay. That includes systems without `/proc`, where a leftover that holds the
 * pipe open could not be found.
 */
export const makeStagePipe = ({ runtime }: LocalInternals): Effect.Effect<StagePipe | undefined, never, Scope.Scope> =>
  Effect.map((process.platform === "linux" && runtime.engine.pipe) || Effect.undefined, (pipe) => {
    const pipeToNext = pipe && attempt(() => linkProc(`self/fd/${pipe.write.descriptor()}`))
    if (pipe === undefined || pipeToNext === undefined) return undefined
    return {
      from: (request, fd) => ({ ...request, fds: request.fds.with(fd, pipe.write), pipeToNext }),
      into: (request) => ({ ...request, fds: request.fds.with(0, pipe.read) }),
    }
  })
