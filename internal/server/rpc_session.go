package server

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"completer/internal/access"
	"completer/internal/fault"
	"completer/internal/session"
	completerv1 "completer/proto/completer/v1"
)

// filesPerMessage keeps an answer under the 4 MB that gRPC clients accept by default, unless paths average 4 KB.
const filesPerMessage = 1000

type uploadStream = grpc.ClientStreamingServer[completerv1.UploadFilesRequest, completerv1.UploadFilesResponse]

func (s *service) UploadFiles(stream uploadStream) error {
	first, err := stream.Recv()
	if errors.Is(err, io.EOF) {
		return fault.Invalid("session", "the stream ended before a message named one")
	}
	if err != nil {
		return err
	}
	ctx := stream.Context()
	result, err := s.backend.Sessions.Upload(ctx, access.Tenant(ctx), first.GetSession(), changes(first, stream))
	if err != nil {
		return err
	}
	response := &completerv1.UploadFilesResponse{Session: sessionToProto(result.Info)}
	for _, skipped := range result.Skipped[:min(len(result.Skipped), maxSkipped)] {
		response.Skipped = append(response.Skipped, &completerv1.SkippedFile{Path: skipped.Path, Reason: skipped.Reason})
	}
	return stream.SendAndClose(response)
}

// changes yields those of first and of the rest of the stream. It ends without an error only if the client closed the
// stream, so an upload that breaks off is never applied.
func changes(first *completerv1.UploadFilesRequest, stream uploadStream) iter.Seq2[session.Change, error] {
	name := first.GetSession()
	return func(yield func(session.Change, error) bool) {
		message, err := first, error(nil)
		for ; err == nil; message, err = stream.Recv() {
			if other := message.GetSession(); other != "" && other != name {
				err = fault.Invalid("session", "differs from that of the stream's first message")
				break
			}
			for _, change := range message.GetChanges() {
				if !yield(session.Change{Path: change.GetPath(), Content: change.GetContent(), Delete: change.GetDelete()}, nil) {
					return
				}
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(session.Change{}, err)
		}
	}
}

func (s *service) ListFiles(message *completerv1.ListFilesRequest, stream grpc.ServerStreamingServer[completerv1.ListFilesResponse]) error {
	ctx := stream.Context()
	files, err := s.backend.Sessions.Files(ctx, access.Tenant(ctx), message.GetSession())
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(files, filesPerMessage) {
		response := new(completerv1.ListFilesResponse)
		for _, file := range batch {
			response.Files = append(response.Files, &completerv1.FileHash{Path: file.Path, Sha256: file.SHA256})
		}
		if err := stream.Send(response); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) GetSession(ctx context.Context, message *completerv1.GetSessionRequest) (*completerv1.GetSessionResponse, error) {
	info, err := s.backend.Sessions.Get(ctx, access.Tenant(ctx), message.GetSession())
	return &completerv1.GetSessionResponse{Session: sessionToProto(info)}, err
}

func (s *service) ListSessions(ctx context.Context, _ *completerv1.ListSessionsRequest) (*completerv1.ListSessionsResponse, error) {
	infos, err := s.backend.Sessions.List(ctx, access.Tenant(ctx))
	response := new(completerv1.ListSessionsResponse)
	for _, info := range infos {
		response.Sessions = append(response.Sessions, sessionToProto(info))
	}
	return response, err
}

func (s *service) DeleteSession(ctx context.Context, message *completerv1.DeleteSessionRequest) (*completerv1.DeleteSessionResponse, error) {
	return &completerv1.DeleteSessionResponse{}, s.backend.Sessions.Delete(ctx, access.Tenant(ctx), message.GetSession())
}

func sessionToProto(info session.Info) *completerv1.Session {
	return &completerv1.Session{
		Name: info.Name, Generation: info.Generation, Files: info.Files, Bytes: info.Bytes,
		UpdateTime: timestamppb.New(info.Updated),
	}
}

// maxSkipped keeps the answer to an upload within the 4 MB that gRPC clients take by default.
const maxSkipped = 1000
