#!/usr/bin/env node
import { NodeServices } from "@effect/platform-node"
import { Cause, Console, Effect, Logger } from "effect"
import { CliError, Command } from "effect/cli"
import manifest from "../../../../package.json" with { type: "json" }
import { attach } from "./attach.ts"
import { capture } from "./capture.ts"
import { diff } from "./diff.ts"
import { doctor } from "./doctor.ts"
import { complain, exitWith } from "./exit.ts"
import { logs } from "./logs.ts"
import { mcp } from "./mcp.ts"
import { ps } from "./ps.ts"
import { run } from "./run.ts"
import { separated } from "./separate.ts"
import { serve } from "./serve.ts"
import { show } from "./show.ts"
import { stop } from "./stop.ts"

const custody = Command.make("custody").pipe(
  Command.withDescription("Run commands so that every process has an owner, and ends when its owner does."),
  Command.withSubcommands([run, ps, logs, attach, stop, capture, show, diff, mcp, serve, doctor]),
)

/** `run` keeps the low statuses for its child. */
const trouble = process.argv[2] === "run" ? 125 : 2

const toStderr = Logger.make(({ message }) => console.error(`custody: ${[message].flat().join(" ")}`))

/** The stdout of `mcp` and `serve` is the protocol's, so the help that follows a bad flag goes to stderr. */
const isServing = /^(mcp|serve)$/.test(process.argv[2] ?? "") && !process.argv.some((arg) => /^(-h|--help)$/.test(arg))

// A reader that has gone is dealt with where the write fails.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {})

// Signals are not turned into interruption: `run` handles its own, and if the CLI dies, its jobs are stopped anyway.
await Command.runWith(custody, { version: manifest.version })(separated(process.argv.slice(2))).pipe(
  Effect.catchCause((cause) => {
    const error = Cause.squash(cause)
    if (!CliError.isCliError(error)) return complain(Cause.pretty(cause), trouble)
    return exitWith(error._tag === "ShowHelp" && error.errors.length === 0 ? 0 : trouble)
  }),
  Effect.provide([NodeServices.layer, Logger.layer([toStderr])]),
  Effect.provideService(Console.Console, isServing ? { ...console, log: console.error } : console),
  Effect.runPromise,
)
