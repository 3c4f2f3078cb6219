// The example page, served on loopback and driven in headless Chromium over the DevTools protocol.
// It leaves a screenshot in build/wasm/page.png.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, extname, join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const top = fileURLToPath(new URL('../..', import.meta.url));
const site = join(top, 'build/wasm');
const TYPES = { '.html': 'text/html', '.css': 'text/css', '.mjs': 'text/javascript' };

async function serve(context, requests) {
  const server = createServer(async ({ method, url }, response) => {
    requests.push(`${method} ${url}`);
    const body = await readFile(join(site, basename(url))).catch(() => null);
    response.writeHead(body ? 200 : 404, {
      'Content-Type': TYPES[extname(url)] ?? 'application/octet-stream',
    });
    response.end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  context.after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

// Gives a function that sends a command to a new tab. The browser can resolve no host's name.
async function openTab(context) {
  const profile = await mkdtemp(join(tmpdir(), 'minfer-'));
  const flags = `--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run
    --remote-debugging-pipe --window-size=1000,700 --disable-background-networking --no-proxy-server
    --disable-component-update --disable-sync --disable-breakpad --disable-extensions`.split(/\s+/);
  flags.push(
    `--user-data-dir=${profile}`,
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  );
  const browser = spawn(process.env.CHROMIUM ?? 'chromium', flags, {
    stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'],
  });
  const closed = once(browser, 'close');

  const waiting = [];
  let unread = '';
  browser.stdio[4].setEncoding('utf8').on('data', (text) => {
    const messages = (unread + text).split('\0');
    unread = messages.pop();
    for (const reply of messages.map((each) => JSON.parse(each))) waiting[reply.id]?.(reply);
  });
  async function send(method, params, sessionId) {
    browser.stdio[3].write(
      `${JSON.stringify({ id: waiting.length, method, params, sessionId })}\0`,
    );
    const answered = new Promise((resolve) => waiting.push(resolve));
    const { result, error } = await Promise.race([
      answered,
      closed.then(() => ({ error: 'Chromium ended' })),
    ]);
    assert.equal(error, undefined);
    return result;
  }
  context.after(async () => {
    browser.stdio[3].end(); // which closes the browser
    await closed;
    await rm(profile, { recursive: true, maxRetries: 10 });
  });

  const { targetId } = await send('Target.createTarget', { url: 'about:blank' });
  const { sessionId } = await send('Target.attachToTarget', { targetId, flatten: true });
  return (method, params) => send(method, params, sessionId);
}

test('the page classifies its own photo and a dropped one, and sends neither anywhere', async (context) => {
  const requests = [];
  const send = await openTab(context);
  const origin = await serve(context, requests);

  // The page's text once it speaks of this file.
  async function answerFor(name) {
    let text = '';
    for (let tries = 0; tries < 1200 && !text.includes(name); tries++, await sleep(100))
      text =
        (await send('Runtime.evaluate', { expression: 'document.body.innerText' })).result.value ??
        '';
    assert.ok(text.includes(name), `the page says: ${text}`);
    return text.split('choose')[1].trim();
  }
  async function drop(path) {
    const data = { items: [], files: [join(top, path)], dragOperationsMask: 1 };
    for (const type of ['dragEnter', 'dragOver', 'drop'])
      await send('Input.dispatchDragEvent', { type, x: 250, y: 250, data });
    return answerFor(basename(path));
  }

  await send('Page.navigate', { url: `${origin}/index.html` });
  assert.match(await answerFor('cat.jpg'), /^Egyptian cat\s+9\d\.\d%/);
  await sleep(200);
  const { data } = await send('Page.captureScreenshot');
  await writeFile(join(site, 'page.png'), Buffer.from(data, 'base64'));
  assert.ok(requests.includes('GET /minfer-relaxed.wasm'), `it asked for: ${requests}`);

  requests.length = 0;
  assert.match(await drop('LICENSE'), /^LICENSE is not a picture/);
  assert.match(await drop('docs/detection.jpg'), /^(espresso|cup)\s/);
  assert.deepEqual(requests, []);
});
