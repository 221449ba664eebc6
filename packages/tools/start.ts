// `npm start`: the tour, or with arguments the CLI.
await import(process.argv.length > 2 ? new URL("../../dist/cli/custody.js", import.meta.url).href : "./tour.ts")
