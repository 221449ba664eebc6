#!/usr/bin/env node
import { NodeServices } from "@effect/platform-node"
import { Cause, Console, Effect, Logger } from "../effect.ts"
import { CliConfig, CliError, Command, GlobalFlag } from "effect/cli"
import manifest from "../../../../package.json" with { type: "json" }
import { ownArguments, separateProgram } from "./arguments.ts"
import { complain, exitWith } from "./exit.ts"

/** Each is loaded only when it is needed, because loading takes most of the time of a short command. */
const subcommands = {
  run: async () => (await import("./run.ts")).run,
  ps: async () => (await import("./ps.ts")).ps,
  logs: async () => (await import("./logs.ts")).logs,
  attach: async () => (await import("./attach.ts")).attach,
  stop: async () => (await import("./stop.ts")).stop,
  restart: async () => (await import("./stop.ts")).restart,
  capture: async () => (await import("./capture.ts")).capture,
  show: async () => (await import("./recordings.ts")).show,
  diff: async () => (await import("./recordings.ts")).diff,
  mcp: async () => (await import("./mcp.ts")).mcp,
  serve: async () => (await import("./serve.ts")).serve,
  doctor: async () => (await import("./doctor.ts")).doctor,
}

const given = process.argv.slice(2)

// Global flags may come first. None of them takes a value that is also the name of a subcommand.
const name = ownArguments(given).find((arg) => Object.hasOwn(subcommands, arg))
const args = name === "run" ? separateProgram(given, given.indexOf(name) + 1) : given
const hasFlag = (flag: RegExp): boolean => ownArguments(args).some((arg) => flag.test(arg))

/** The main help and the completions list every subcommand. */
const needsAll = name === undefined || name !== args[0] || hasFlag(/^--completions/)
const needed = Object.entries(subcommands).filter(([other]) => needsAll || other === name)

const custody = Command.make("custody").pipe(
  Command.withDescription("Run commands so that every process has an owner, and ends when its owner does."),
  Command.withSubcommands(await Promise.all(needed.map(([, load]) => load()))),
)

/** `run` keeps the low statuses for its child. */
const failureStatus = name === "run" ? 125 : 2

/** `run -v make` and `run -c"ls -h"` are refused. They would otherwise print our version or help, and report success. */
const builtIns = GlobalFlag.BuiltIns.filter((flag) => {
  if (flag === GlobalFlag.Version) return name === undefined || (args.length === 2 && hasFlag(/^(-v|--version)$/))
  return flag !== GlobalFlag.Help || name === undefined || hasFlag(/^(-h|--help)$/)
})

/** A warning can come while the terminal is in raw mode, where a newline does not return the cursor. */
const lineEnd = process.stderr.isTTY ? "\r" : ""
const toStderr = Logger.make(({ message }) => console.error(`custody: ${[message].flat().join(" ")}${lineEnd}`))

/** The stdout of `mcp` and `serve` is the protocol's, so the help that follows a bad flag goes to stderr. */
const isServing = (name === "mcp" || name === "serve") && !hasFlag(/^(-h|--help|-v|--version|--completions.*)$/)

// A reader that has gone is dealt with where the write fails.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {})

// Signals are not turned into interruption: `run` handles its own, and if the CLI dies, its jobs are stopped anyway.
await Command.runWith(custody, { version: manifest.version })(args).pipe(
  Effect.catchCause((cause) => {
    const error = Cause.squash(cause)
    if (!CliError.isCliError(error)) return complain(Cause.pretty(cause), failureStatus)
    return exitWith(error._tag === "ShowHelp" && error.errors.length === 0 ? 0 : failureStatus)
  }),
  Effect.provide([NodeServices.layer, Logger.layer([toStderr]), CliConfig.layer({ builtIns })]),
  Effect.provideService(Console.Console, isServing ? { ...console, log: console.error } : console),
  Effect.runPromise,
)
