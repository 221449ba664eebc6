// Makes the services of `Remote.layer`.
import { resolve } from "node:path"
import { Effect, Layer, type Scope } from "effect"
import type { InvalidOptions, Unavailable } from "../../model/errors.ts"
import { Jobs } from "../../Jobs.ts"
import { PtyCapture } from "../../PtyCapture.ts"
import type { Services } from "../../layer.ts"
import { Shell } from "../../Shell.ts"
import { TerminalManager } from "../../TerminalManager.ts"
import * as Far from "../../far.ts"
import { notOnWindows } from "../sockets/folder.ts"
import type { OwnerHello, Sole } from "../wire/handshake.ts"
import { remoteBackend } from "./backend.ts"
import { connectThrough } from "./command.ts"
import { connectToDaemon } from "./daemon.ts"
import { makeLinks } from "./Links.ts"
import { Listing } from "./Listing.ts"
import { checkOptions, type Options } from "./options.ts"

const { Is } = Far

const remoteJobs = Effect.fnUntraced(function* (
  given: Options,
  sole: Sole | undefined,
): Effect.fn.Return<Jobs["Service"], InvalidOptions | Unavailable, Scope.Scope> {
  const [{ command, client, keepFor = 0, linkTimeout = "20 seconds" }, layer] = yield* checkOptions(given)
  if (process.platform === "win32") return yield* notOnWindows()
  const { engine, limits: givenLimits, logDir, approved } = layer
  const defaults = yield* Far.defaultsOf(layer)
  const { options, secrets } = defaults
  const limits = Far.limitsFrom(givenLimits)
  const ownLogDir = Effect.mapError(Far.resolveFromHost(logDir ?? Far.defaultLogFolder()), ({ message }) =>
    Is.invalid("logDir", message),
  )
  const hello: OwnerHello = {
    _tag: "Owner",
    client,
    sole,
    keepFor: Is.toMillis(keepFor),
    linkTimeout: Is.toMillis(linkTimeout),
    engine,
    limits,
    logDir: command === undefined ? yield* ownLogDir : logDir,
    secrets: secrets.values,
    approved,
  }

  const listing = new Listing(yield* Far.makeEvents)
  const links = yield* makeLinks(
    command === undefined ? connectToDaemon(hello) : connectThrough(command, hello),
    listing,
  )
  const backend = remoteBackend(links, listing, limits.lineBytes)
  const { far } = links.latest().welcome
  if (far === undefined) return Far.jobTable({ backend, defaults })
  const there = { cwd: resolve(far.cwd, Far.pathOf(options.cwd)), shell: options.shell ?? far.shell }
  return Far.jobTable({
    backend: { ...backend, approve: (executable, list = approved) => backend.approve(executable, list) },
    defaults: {
      ...defaults,
      options: { ...options, ...there },
      far: Effect.map(links.working, ({ welcome }) => welcome.far),
    },
  })
})

export const remoteLayer = (options: Options, sole?: Sole): Layer.Layer<Services, InvalidOptions | Unavailable> =>
  Layer.provideMerge(
    Layer.mergeAll(Shell.layer, TerminalManager.layer, PtyCapture.layer),
    Layer.effect(Jobs, remoteJobs(options, sole)),
  )
