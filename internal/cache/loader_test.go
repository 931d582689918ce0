package cache

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestLoaderForgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewLoader[string, int](10, time.Minute)
		loads := 0
		get := func(key string, size int, err error) int {
			time.Sleep(time.Millisecond) // the clock is synctest's
			value, _ := c.Get(t.Context(), key, time.Time{}, func() (int, int, error) { loads++; return loads, size, err })
			return value
		}
		expect := func(want []int, got ...int) {
			t.Helper()
			if !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
		expect([]int{1, 2, 1, 3, 1, 4}, get("a", 4, nil), get("b", 4, nil), get("a", 4, nil), get("c", 4, nil), get("a", 4, nil), get("b", 4, nil))
		expect([]int{5, 5}, get("d", 0, errors.New("down")), get("d", 0, nil))
		time.Sleep(failureLifetime)
		expect([]int{6, 1}, get("d", 0, nil), get("a", 4, nil))
		time.Sleep(time.Minute)
		expect([]int{7}, get("a", 4, nil))
	})
}

func TestLoaderDropsExpiredValuesOfNoSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const alive = 100
		c := NewLoader[int, int](1, alive*time.Second)
		for key := range 50 * alive {
			time.Sleep(time.Second) // the clock is synctest's
			if _, err := c.Get(t.Context(), key, time.Time{}, func() (int, int, error) { return key, 0, nil }); err != nil {
				t.Fatal(err)
			}
			if held := len(c.entries); held > 3*alive {
				t.Fatalf("%d entries are held, of which %d have not expired", held, alive)
			}
		}
	})
}
