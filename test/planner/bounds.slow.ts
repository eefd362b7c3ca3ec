import { test } from 'vitest';
import { expectNoPlanBelowBounds, expectSoundBounds } from './bound-checks.ts';

const firsts = [1000, 2000, 3000, 4000];

test.each(firsts)('no bound exceeds the optimum, from seed %i', (first) => void expectSoundBounds(first, 300));
test.each(firsts)('no random plan beats a bound, from seed %i', (first) => expectNoPlanBelowBounds(first, 300));
