;;; link.el --- The Emacs half of link.py -*- lexical-binding: t; no-byte-compile: t -*-

(setq enable-local-variables nil org-modules nil org-element-cache-persistent nil
      create-lockfiles nil auto-save-default nil vc-handled-backends nil org-inhibit-startup t)

(require 'org-agent)
(require 'org-element)

(defun bench-median (rounds function)
  "Return the median wall time of ROUNDS calls of FUNCTION."
  (let (times)
    (dotimes (_ rounds)
      (let ((start (float-time)))
        (funcall function)
        (push (- (float-time) start) times)))
    (nth (/ rounds 2) (sort times #'<))))

(defun bench-start ()
  "Open every file, and start the mode."
  (setq org-directory default-directory
        org-agenda-files (directory-files-recursively default-directory "\\.org\\'")
        org-agent-kernel-command (list (getenv "PYTHON") "-m" "org_agent"))
  (org-agent-mode 1)
  (mapc #'find-file-noselect org-agenda-files)
  (org-agent-request-now 'search '(:words "warm")))

(defun bench-query ()
  "Time a query of keyword and tags against `org-map-entries'."
  (bench-start)
  (let* ((query "+emacs-pkm/TODO") ours theirs
         (peer (bench-median 3 (lambda () (setq theirs (org-map-entries #'point query 'agenda)))))
         (time (bench-median 21 (lambda ()
                                  (setq ours (org-agent-request-now 'match (list :query query)))))))
    (unless (and ours (= (length ours) (length theirs)))
      (error "The store found %d entries and Org %d" (length ours) (length theirs)))
    (princ (format "%f %f\n" time peer))))

(defun bench-edit ()
  "Time a new heading, until a query finds it, against `org-element-parse-buffer'."
  (bench-start)
  (with-current-buffer (find-file-noselect (car org-agenda-files))
    (goto-char (/ (point-max) 2))
    (outline-next-heading)
    (let* ((peer (bench-median 3 #'org-element-parse-buffer))
           (count 0)
           (time (bench-median
                  21 (lambda ()
                       (insert "* Another :benched:\n")
                       (unless (length= (org-agent-request-now 'match '(:query "benched+LEVEL=1"))
                                        (setq count (1+ count)))
                         (error "The store has missed an edit"))))))
      (princ (format "%f %f\n" time peer)))))

;;; link.el ends here
