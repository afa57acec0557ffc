plugins: [{ name: requests, options: { withName: { hello: { memory: 240 MB } } } }, ./ran.mjs]
