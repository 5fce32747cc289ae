package embedded

import (
	"encoding/binary"
	"errors"

	bolt "go.etcd.io/bbolt"
)

// bucket follows a path of buckets, and returns nil if any is missing.
func bucket(tx *bolt.Tx, root string, path ...string) *bolt.Bucket {
	b := tx.Bucket([]byte(root))
	for _, name := range path {
		if b == nil {
			break
		}
		b = b.Bucket([]byte(name))
	}
	return b
}

// makeBucket follows a path of buckets, and makes those that are missing.
func makeBucket(tx *bolt.Tx, root string, path ...string) (b *bolt.Bucket, err error) {
	b = bucket(tx, root)
	for _, name := range path {
		if b, err = b.CreateBucketIfNotExists([]byte(name)); err != nil {
			break
		}
	}
	return b, err
}

func dropBucket(parent *bolt.Bucket, name string) error {
	if parent.Bucket([]byte(name)) == nil {
		return nil
	}
	return parent.DeleteBucket([]byte(name))
}

// get, each and remove treat a missing bucket as empty.
func get(b *bolt.Bucket, key string) []byte {
	if b == nil {
		return nil
	}
	return b.Get([]byte(key))
}

func each(b *bolt.Bucket) func(yield func(key, value []byte) bool) {
	return func(yield func(key, value []byte) bool) {
		if b == nil {
			return
		}
		c := b.Cursor()
		for k, v := c.First(); k != nil && yield(k, v); {
			k, v = c.Next()
		}
	}
}

// measure returns the number of a bucket's values, and their total size.
func measure(b *bolt.Bucket) (count, size int) {
	for _, value := range each(b) {
		count, size = count+1, size+len(value)
	}
	return count, size
}

func remove(b *bolt.Bucket, gone func(key, value []byte) bool) error {
	var keys []string
	for k, v := range each(b) {
		if gone(k, v) {
			keys = append(keys, string(k))
		}
	}
	for _, k := range keys {
		if err := b.Delete([]byte(k)); err != nil {
			return err
		}
	}
	return nil
}

// Numbers are big-endian, so that keys sort.
func numberKey(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }
func keyNumber(k []byte) uint64 { return binary.BigEndian.Uint64(k) }

func dropBuckets(parent *bolt.Bucket, gone func(*bolt.Bucket) bool) (err error) {
	var names []string
	for name := range each(parent) {
		if gone(parent.Bucket(name)) {
			names = append(names, string(name))
		}
	}
	for _, name := range names {
		err = errors.Join(err, dropBucket(parent, name))
	}
	return err
}
