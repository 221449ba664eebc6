// Makes the services of `Remote.layer`.
import { resolve } from "node:path"
import { Effect, Layer, type Scope } from "../../effect.ts"
import type { InvalidOptions, Unavailable } from "../../model/errors.ts"
import { resolveFromHost } from "../../command/environment.ts"
import { defaultsOf } from "../../command/planFor.ts"
import { Jobs, jobTable } from "../../Jobs.ts"
import { type Services, servicesOn } from "../../layer.ts"
import { limitsFrom } from "../../model/limits.ts"
import { pathOf } from "../../model/options.ts"
import * as Is from "../../model/validate.ts"
import { defaultLogFolder } from "../../output/log/logFolder.ts"
import { notOnWindows } from "../sockets/folder.ts"
import type { OwnerHello, Takeover } from "../wire/handshake.ts"
import { remoteBackend } from "./backend.ts"
import { connectThrough } from "./command.ts"
import { connectToDaemon } from "./daemon.ts"
import { makeLinks } from "./Links.ts"
import { Listing } from "./Listing.ts"
import { checkOptions, type Options } from "./options.ts"

const remoteJobs = Effect.fnUntraced(function* (
  given: Options,
  takeover: Takeover | undefined,
): Effect.fn.Return<Jobs["Service"], InvalidOptions | Unavailable, Scope.Scope> {
  const [{ command, client, keepFor = 0, linkTimeout = "20 seconds" }, layer] = yield* checkOptions(given)
  if (process.platform === "win32") return yield* notOnWindows()
  const { engine, limits: givenLimits, logDir } = layer
  const defaults = yield* defaultsOf(layer)
  const { options, secrets } = defaults
  const limits = limitsFrom(givenLimits)
  const ownLogDir = Effect.mapError(resolveFromHost(logDir ?? defaultLogFolder()), ({ message }) =>
    Is.invalid("logDir", message),
  )
  const hello: OwnerHello = {
    _tag: "Owner",
    client,
    takeover,
    keepFor: Is.toMillis(keepFor),
    linkTimeout: Is.toMillis(linkTimeout),
    engine,
    limits,
    logDir: command === undefined ? yield* ownLogDir : logDir,
    secrets: secrets.values,
  }

  const listing = new Listing()
  yield* Effect.addFinalizer(() => Effect.sync(() => listing.close()))
  const links = yield* makeLinks(
    command === undefined ? connectToDaemon(hello) : connectThrough(command, hello),
    listing,
  )
  const backend = remoteBackend(links, listing, limits.lineBytes)
  const { surroundings } = links.latest().welcome
  if (surroundings === undefined) return jobTable({ backend, defaults })
  const there = { cwd: resolve(surroundings.cwd, pathOf(options.cwd)), shell: options.shell ?? surroundings.shell }
  const inherited = Effect.map(links.working, ({ welcome }) => welcome.surroundings)
  return jobTable({ backend, defaults: { ...defaults, options: { ...options, ...there }, server: inherited } })
})

export const remoteLayer = (
  options: Options,
  takeover?: Takeover,
): Layer.Layer<Services, InvalidOptions | Unavailable> => servicesOn(Layer.effect(Jobs, remoteJobs(options, takeover)))
