// A proxy for the conformance suite, which cannot send a token. Usage: node test_proxy.cjs PORT URL TOKEN
const http = require("node:http");

const [port, url, token] = process.argv.slice(2);
http
  .createServer((request, response) => {
    const headers = { ...request.headers, authorization: `Bearer ${token}` };
    const onward = http.request(url, { method: request.method, headers }, (reply) => {
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      reply.pipe(response);
    });
    request.pipe(onward.on("error", () => response.destroy()));
  })
  .listen(Number(port), "127.0.0.1");
