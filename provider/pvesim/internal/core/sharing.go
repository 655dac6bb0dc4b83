package core

// SetShared changes whether all nodes see the same volumes. What the given node saw, it still sees.
func (s *Storage) SetShared(shared bool, node string) {
	volumes := s.Volumes(node)
	delete(s.volumes, s.place(node))
	s.Shared = shared
	for _, volume := range volumes {
		s.Put(node, volume)
	}
}
